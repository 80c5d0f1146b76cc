jobmill_module(schedules PUBLIC jobmill_engine ${CCTZ})
