jobmill_module(pool HOT PUBLIC jobmill_base)
