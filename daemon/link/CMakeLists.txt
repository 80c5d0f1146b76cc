jobmill_module(link HOT PUBLIC jobmill_base)
