jobmill_module(jobs PUBLIC jobmill_base Boost::headers fmt::fmt)
