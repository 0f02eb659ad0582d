bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = %D%/onncc
fishcompletiondir = $(datadir)/fish/vendor_completions.d
dist_fishcompletion_DATA = %D%/onncc.fish
zshcompletiondir = $(datadir)/zsh/site-functions
dist_zshcompletion_DATA = %D%/_onncc
