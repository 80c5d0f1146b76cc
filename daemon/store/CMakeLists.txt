find_package(SQLite3 REQUIRED)
jobmill_module(store PUBLIC jobmill_protocol SQLite::SQLite3)
