"""The process in which a runner has Python jobs run. It does as it is told, and decides nothing.

daemon/runner/foreign/messages.hpp describes what the two say to each other.
"""
