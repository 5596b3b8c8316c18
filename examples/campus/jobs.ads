MyType = "Job"
ClusterId = 101
ProcId = 0
Owner = "ann"
JobStatus = 1
JobUniverse = 5
QDate = 1783282901
RequestCpus = 1
RequestMemory = 6000
RequestDisk = 1048576
Lab = "optics"
Requirements = TARGET.OpSys == "LINUX" && TARGET.Memory >= RequestMemory
Rank = 0.0

MyType = "Job"
ClusterId = 101
ProcId = 1
Owner = "ann"
JobStatus = 1
JobUniverse = 5
QDate = 1783282901
RequestCpus = 1
RequestMemory = 6000
RequestDisk = 1048576
Lab = "optics"
Requirements = TARGET.OpSys == "LINUX" && TARGET.Memory >= RequestMemory
Rank = 0.0

MyType = "Job"
ClusterId = 101
ProcId = 2
Owner = "ann"
JobStatus = 1
JobUniverse = 5
QDate = 1783282901
RequestCpus = 1
RequestMemory = 6000
RequestDisk = 1048576
Lab = "optics"
Requirements = TARGET.OpSys == "LINUX" && TARGET.Memory >= RequestMemory
Rank = 0.0

MyType = "Job"
ClusterId = 102
ProcId = 0
Owner = "bo"
JobStatus = 1
JobUniverse = 5
QDate = 1783282902
RequestCpus = 1
RequestMemory = 2048
RequestDisk = 1048576
Lab = "genomics"
Requirements = TARGET.OpSys == "LINUX" && TARGET.Memory >= RequestMemory
Rank = 0.0

MyType = "Job"
ClusterId = 102
ProcId = 1
Owner = "bo"
JobStatus = 1
JobUniverse = 5
QDate = 1783282902
RequestCpus = 1
RequestMemory = 2048
RequestDisk = 1048576
Lab = "genomics"
Requirements = TARGET.OpSys == "LINUX" && TARGET.Memory >= RequestMemory
Rank = 0.0

MyType = "Job"
ClusterId = 102
ProcId = 2
Owner = "bo"
JobStatus = 1
JobUniverse = 5
QDate = 1783282902
RequestCpus = 1
RequestMemory = 2048
RequestDisk = 1048576
Lab = "genomics"
Requirements = TARGET.OpSys == "LINUX" && TARGET.Memory >= RequestMemory
Rank = 0.0

MyType = "Job"
ClusterId = 103
ProcId = 0
Owner = "bo"
JobStatus = 1
JobUniverse = 5
QDate = 1783282903
RequestCpus = 1
RequestMemory = 32768
RequestDisk = 1048576
Lab = "genomics"
Requirements = TARGET.OpSys == "LINUX" && TARGET.Memory >= RequestMemory
Rank = 0.0

MyType = "Job"
ClusterId = 104
ProcId = 0
Owner = "dee"
JobStatus = 1
JobUniverse = 5
QDate = 1783282904
RequestCpus = 1
RequestMemory = 2048
RequestDisk = 1048576
Requirements = TARGET.HasSingularty && TARGET.OpSys == "LINUX" && TARGET.Memory >= RequestMemory
Rank = 0.0

MyType = "Job"
ClusterId = 104
ProcId = 1
Owner = "dee"
JobStatus = 1
JobUniverse = 5
QDate = 1783282904
RequestCpus = 1
RequestMemory = 2048
RequestDisk = 1048576
Requirements = TARGET.HasSingularty && TARGET.OpSys == "LINUX" && TARGET.Memory >= RequestMemory
Rank = 0.0

MyType = "Job"
ClusterId = 105
ProcId = 0
Owner = "cy"
JobStatus = 1
JobUniverse = 5
QDate = 1783282905
RequestCpus = 1
RequestMemory = 1024
RequestDisk = 1048576
Requirements = TARGET.OpSys == "LINUX" && TARGET.Memory >= RequestMemory
Rank = 0.0

MyType = "Job"
ClusterId = 105
ProcId = 1
Owner = "cy"
JobStatus = 1
JobUniverse = 5
QDate = 1783282905
RequestCpus = 1
RequestMemory = 1024
RequestDisk = 1048576
Requirements = TARGET.OpSys == "LINUX" && TARGET.Memory >= RequestMemory
Rank = 0.0

MyType = "Job"
ClusterId = 105
ProcId = 2
Owner = "cy"
JobStatus = 1
JobUniverse = 5
QDate = 1783282905
RequestCpus = 1
RequestMemory = 1024
RequestDisk = 1048576
Requirements = TARGET.OpSys == "LINUX" && TARGET.Memory >= RequestMemory
Rank = 0.0

