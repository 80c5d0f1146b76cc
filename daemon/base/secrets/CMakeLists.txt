find_package(OpenSSL REQUIRED)
jobmill_module(secrets PUBLIC jobmill_base PRIVATE OpenSSL::Crypto fmt::fmt)
