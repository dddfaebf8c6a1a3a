from geoprep_cli.app import program

program()
