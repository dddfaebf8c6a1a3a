"""From a source's cells to those of another grid."""
