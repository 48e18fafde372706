from clickrank_app.cli import main

main()
