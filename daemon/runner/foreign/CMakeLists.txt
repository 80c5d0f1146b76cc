jobmill_module(foreign PUBLIC jobmill_runner)
