// A plugin with an interface version that no runner knows.
extern "C" [[gnu::visibility("default")]] const unsigned* jobmill_plugin_entry() {
  static const unsigned version = 999;
  return &version;
}
