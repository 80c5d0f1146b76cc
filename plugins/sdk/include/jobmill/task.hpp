// All that a plugin needs: subclass jobmill::Task, or wrap a function, and register it.
#pragma once

#include <jobmill/function.hpp>
#include <jobmill/registry.hpp>
#include <jobmill/task_base.hpp>

#define JOBMILL_DETAIL_JOIN(a, b) a##b
#define JOBMILL_DETAIL_ON_LOAD(count) \
  [[maybe_unused]] static const bool JOBMILL_DETAIL_JOIN(jobmill_registered_, count)

// JOBMILL_TASK(Class, "name") or JOBMILL_TASK(Class, "name", "What it does")
#define JOBMILL_TASK(Class, ...) \
  JOBMILL_DETAIL_ON_LOAD(__COUNTER__) = ::jobmill::detail::register_task<Class>(__VA_ARGS__)

// JOBMILL_FUNCTION(function, "name", "first parameter", "second parameter", ...)
// In place of a parameter's name, jobmill::parameter("level", 3) gives it a default.
#define JOBMILL_FUNCTION(function, ...) \
  JOBMILL_DETAIL_ON_LOAD(__COUNTER__) = \
      ::jobmill::detail::register_function<function>([] {}, __VA_ARGS__)

// Describes a task registered above it, such as a function.
#define JOBMILL_DESCRIBE(name, description) \
  JOBMILL_DETAIL_ON_LOAD(__COUNTER__) = ::jobmill::detail::describe(name, description)

// Lists what a class's constructor reads. It only describes:
// JOBMILL_PARAMETERS("name", jobmill::parameter<int>("width"), jobmill::parameter("level", 3))
#define JOBMILL_PARAMETERS(...) \
  JOBMILL_DETAIL_ON_LOAD(__COUNTER__) = ::jobmill::detail::declare_parameters(__VA_ARGS__)

// The same from the members of a struct. When the plugin loads, it writes a Struct() as JSON, and
// reads that back without each member in turn.
#define JOBMILL_MEMBERS(name, Struct) \
  JOBMILL_DETAIL_ON_LOAD(__COUNTER__) = ::jobmill::detail::declare_members<Struct>(name)

// One object for all the plugin's tasks to share, through jobmill::plugin_state<State>().
#define JOBMILL_PLUGIN(State) \
  JOBMILL_DETAIL_ON_LOAD(__COUNTER__) = ::jobmill::detail::register_state<State>()
