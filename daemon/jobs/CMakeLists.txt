jobmill_module(jobs HOT PUBLIC jobmill_base Boost::headers fmt::fmt)
