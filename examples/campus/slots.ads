MyType = "Machine"
Name = "slot1@node1.example.org"
Machine = "node1.example.org"
MyCurrentTime = 1783286400
SlotID = 1
Arch = "X86_64"
OpSys = "LINUX"
HasFileTransfer = true
Cpus = 1
Memory = 8192
Disk = 50000000
KFlops = 1600000
Lab = "optics"
Start = TARGET.RequestMemory > 0
WithinResourceLimits = TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Requirements = START && WithinResourceLimits
Rank = (TARGET.Lab =?= MY.Lab) * 10
SlotWeight = Cpus
State = "Claimed"
Activity = "Busy"
EnteredCurrentState = 1783280939
CurrentRank = 0.0
RemoteUser = "cy@example.org"
RemoteOwner = "cy@example.org"
JobStart = 1783280939
TotalJobRunTime = 5461
HasSingularity = true

MyType = "Machine"
Name = "slot2@node1.example.org"
Machine = "node1.example.org"
MyCurrentTime = 1783286400
SlotID = 2
Arch = "X86_64"
OpSys = "LINUX"
HasFileTransfer = true
Cpus = 1
Memory = 8192
Disk = 50000000
KFlops = 1600000
Lab = "optics"
Start = TARGET.RequestMemory > 0
WithinResourceLimits = TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Requirements = START && WithinResourceLimits
Rank = (TARGET.Lab =?= MY.Lab) * 10
SlotWeight = Cpus
State = "Claimed"
Activity = "Busy"
EnteredCurrentState = 1783271938
CurrentRank = 0.0
RemoteUser = "cy@example.org"
RemoteOwner = "cy@example.org"
JobStart = 1783271938
TotalJobRunTime = 14462
HasSingularity = true

MyType = "Machine"
Name = "slot3@node1.example.org"
Machine = "node1.example.org"
MyCurrentTime = 1783286400
SlotID = 3
Arch = "X86_64"
OpSys = "LINUX"
HasFileTransfer = true
Cpus = 1
Memory = 8192
Disk = 50000000
KFlops = 1600000
Lab = "optics"
Start = TARGET.RequestMemory > 0
WithinResourceLimits = TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Requirements = START && WithinResourceLimits
Rank = (TARGET.Lab =?= MY.Lab) * 10
SlotWeight = Cpus
State = "Claimed"
Activity = "Busy"
EnteredCurrentState = 1783285737
CurrentRank = 0.0
RemoteUser = "dee@example.org"
RemoteOwner = "dee@example.org"
JobStart = 1783285737
TotalJobRunTime = 663
HasSingularity = true

MyType = "Machine"
Name = "slot4@node1.example.org"
Machine = "node1.example.org"
MyCurrentTime = 1783286400
SlotID = 4
Arch = "X86_64"
OpSys = "LINUX"
HasFileTransfer = true
Cpus = 1
Memory = 8192
Disk = 50000000
KFlops = 1600000
Lab = "optics"
Start = TARGET.RequestMemory > 0
WithinResourceLimits = TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Requirements = START && WithinResourceLimits
Rank = (TARGET.Lab =?= MY.Lab) * 10
SlotWeight = Cpus
State = "Claimed"
Activity = "Busy"
EnteredCurrentState = 1783256336
CurrentRank = 10.0
RemoteUser = "ann@example.org"
RemoteOwner = "ann@example.org"
JobStart = 1783256336
TotalJobRunTime = 30064
HasSingularity = true

MyType = "Machine"
Name = "slot1@node2.example.org"
Machine = "node2.example.org"
MyCurrentTime = 1783286400
SlotID = 1
Arch = "X86_64"
OpSys = "LINUX"
HasFileTransfer = true
Cpus = 1
Memory = 16384
Disk = 50000000
KFlops = 1700000
Lab = "genomics"
Start = TARGET.RequestMemory > 0
WithinResourceLimits = TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Requirements = START && WithinResourceLimits
Rank = (TARGET.Lab =?= MY.Lab) * 10
SlotWeight = Cpus
State = "Claimed"
Activity = "Busy"
EnteredCurrentState = 1783256279
CurrentRank = 0.0
RemoteUser = "dee@example.org"
RemoteOwner = "dee@example.org"
JobStart = 1783256279
TotalJobRunTime = 30121
HasSingularity = true

MyType = "Machine"
Name = "slot2@node2.example.org"
Machine = "node2.example.org"
MyCurrentTime = 1783286400
SlotID = 2
Arch = "X86_64"
OpSys = "LINUX"
HasFileTransfer = true
Cpus = 1
Memory = 16384
Disk = 50000000
KFlops = 1700000
Lab = "genomics"
Start = TARGET.RequestMemory > 0
WithinResourceLimits = TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Requirements = START && WithinResourceLimits
Rank = (TARGET.Lab =?= MY.Lab) * 10
SlotWeight = Cpus
State = "Claimed"
Activity = "Busy"
EnteredCurrentState = 1783280878
CurrentRank = 0.0
RemoteUser = "cy@example.org"
RemoteOwner = "cy@example.org"
JobStart = 1783280878
TotalJobRunTime = 5522
HasSingularity = true

MyType = "Machine"
Name = "slot3@node2.example.org"
Machine = "node2.example.org"
MyCurrentTime = 1783286400
SlotID = 3
Arch = "X86_64"
OpSys = "LINUX"
HasFileTransfer = true
Cpus = 1
Memory = 16384
Disk = 50000000
KFlops = 1700000
Lab = "genomics"
Start = TARGET.RequestMemory > 0
WithinResourceLimits = TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Requirements = START && WithinResourceLimits
Rank = (TARGET.Lab =?= MY.Lab) * 10
SlotWeight = Cpus
State = "Claimed"
Activity = "Busy"
EnteredCurrentState = 1783285677
CurrentRank = 10.0
RemoteUser = "bo@example.org"
RemoteOwner = "bo@example.org"
JobStart = 1783285677
TotalJobRunTime = 723
HasSingularity = true

MyType = "Machine"
Name = "slot4@node2.example.org"
Machine = "node2.example.org"
MyCurrentTime = 1783286400
SlotID = 4
Arch = "X86_64"
OpSys = "LINUX"
HasFileTransfer = true
Cpus = 1
Memory = 16384
Disk = 50000000
KFlops = 1700000
Lab = "genomics"
Start = TARGET.RequestMemory > 0
WithinResourceLimits = TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Requirements = START && WithinResourceLimits
Rank = (TARGET.Lab =?= MY.Lab) * 10
SlotWeight = Cpus
State = "Unclaimed"
Activity = "Idle"
EnteredCurrentState = 1783285676
CurrentRank = 0.0
HasSingularity = true

MyType = "Machine"
Name = "slot1@node3.example.org"
Machine = "node3.example.org"
MyCurrentTime = 1783286400
SlotID = 1
Arch = "X86_64"
OpSys = "LINUX"
HasFileTransfer = true
Cpus = 1
Memory = 4096
Disk = 50000000
KFlops = 1800000
Start = TARGET.RequestMemory > 0
WithinResourceLimits = TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Requirements = START && WithinResourceLimits
Rank = 0.0
SlotWeight = Cpus
State = "Claimed"
Activity = "Busy"
EnteredCurrentState = 1783285619
CurrentRank = 0.0
RemoteUser = "cy@example.org"
RemoteOwner = "cy@example.org"
JobStart = 1783285619
TotalJobRunTime = 781

MyType = "Machine"
Name = "slot2@node3.example.org"
Machine = "node3.example.org"
MyCurrentTime = 1783286400
SlotID = 2
Arch = "X86_64"
OpSys = "LINUX"
HasFileTransfer = true
Cpus = 1
Memory = 4096
Disk = 50000000
KFlops = 1800000
Start = TARGET.RequestMemory > 0
WithinResourceLimits = TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Requirements = START && WithinResourceLimits
Rank = 0.0
SlotWeight = Cpus
State = "Claimed"
Activity = "Busy"
EnteredCurrentState = 1783256218
CurrentRank = 0.0
RemoteUser = "cy@example.org"
RemoteOwner = "cy@example.org"
JobStart = 1783256218
TotalJobRunTime = 30182

MyType = "Machine"
Name = "slot3@node3.example.org"
Machine = "node3.example.org"
MyCurrentTime = 1783286400
SlotID = 3
Arch = "X86_64"
OpSys = "LINUX"
HasFileTransfer = true
Cpus = 1
Memory = 4096
Disk = 50000000
KFlops = 1800000
Start = TARGET.RequestMemory > 0
WithinResourceLimits = TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Requirements = START && WithinResourceLimits
Rank = 0.0
SlotWeight = Cpus
State = "Claimed"
Activity = "Busy"
EnteredCurrentState = 1783271817
CurrentRank = 0.0
RemoteUser = "cy@example.org"
RemoteOwner = "cy@example.org"
JobStart = 1783271817
TotalJobRunTime = 14583

MyType = "Machine"
Name = "slot4@node3.example.org"
Machine = "node3.example.org"
MyCurrentTime = 1783286400
SlotID = 4
Arch = "X86_64"
OpSys = "LINUX"
HasFileTransfer = true
Cpus = 1
Memory = 4096
Disk = 50000000
KFlops = 1800000
Start = TARGET.RequestMemory > 0
WithinResourceLimits = TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Requirements = START && WithinResourceLimits
Rank = 0.0
SlotWeight = Cpus
State = "Unclaimed"
Activity = "Idle"
EnteredCurrentState = 1783285616
CurrentRank = 0.0

