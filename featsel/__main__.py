from featsel.cli.main import main

main()
