from gpuyard.components.program import main

main()
