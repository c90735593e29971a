from mutamorph.runner.cli import main

main()
