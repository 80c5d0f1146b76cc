jobmill_module(server HOT PUBLIC jobmill_api)
