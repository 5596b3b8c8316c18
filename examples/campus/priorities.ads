Name = "ann@example.org"
Priority = 900.0
PriorityFactor = 1000.0

Name = "bo@example.org"
Priority = 600.0
PriorityFactor = 1000.0

Name = "cy@example.org"
Priority = 6000.0
PriorityFactor = 1000.0

Name = "dee@example.org"
Priority = 2100.0
PriorityFactor = 1000.0

