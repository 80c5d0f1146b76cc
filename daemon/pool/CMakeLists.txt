jobmill_module(pool PUBLIC jobmill_base)
