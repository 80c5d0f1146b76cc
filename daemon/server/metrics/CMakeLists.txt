jobmill_module(metrics PUBLIC jobmill_io PRIVATE Boost::headers)
