from geoprep_cli.app import main

main()
