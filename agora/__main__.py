from agora._cli.main import main

main(prog_name="agora")
