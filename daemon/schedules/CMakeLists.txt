jobmill_module(schedules PUBLIC jobmill_jobs ${CCTZ})
