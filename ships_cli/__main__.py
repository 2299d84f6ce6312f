from ships_cli.cli.main import main

main()
