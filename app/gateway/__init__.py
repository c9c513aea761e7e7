"""A small process for the station, which brings Modbus and MQTT terminals to the REST API."""
