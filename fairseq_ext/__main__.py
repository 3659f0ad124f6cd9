from fairseq_ext.cli import main

main()
