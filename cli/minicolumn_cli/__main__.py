from minicolumn_cli.main import main

main()
