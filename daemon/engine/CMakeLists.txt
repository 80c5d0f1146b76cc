jobmill_module(engine HOT PUBLIC jobmill_base Boost::headers fmt::fmt)
