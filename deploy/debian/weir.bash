# Completion for bash, from the program itself.
source <(weir completion bash)
