"""`gpuyard rehearse`: a stack's add-ons on a throwaway sandbox, and where their pods land."""
