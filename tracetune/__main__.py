from tracetune.app.cli import main

main()
