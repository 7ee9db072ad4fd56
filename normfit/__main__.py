from normfit.cli.main import main

main()
