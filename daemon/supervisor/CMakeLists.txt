jobmill_module(supervisor HOT PUBLIC jobmill_api jobmill_link)
