from bd.cli.main import run

run()
