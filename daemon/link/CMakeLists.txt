jobmill_module(link PUBLIC jobmill_base)
