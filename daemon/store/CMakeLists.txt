jobmill_module(store PUBLIC jobmill_protocol PkgConfig::sqlite PRIVATE jobmill_io)
