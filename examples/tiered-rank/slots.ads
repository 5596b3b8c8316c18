MyType = "Machine"
Name = "slot1@node1.example.org"
MyCurrentTime = 1783286400
SlotID = 1
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot2@node1.example.org"
MyCurrentTime = 1783286400
SlotID = 2
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot3@node1.example.org"
MyCurrentTime = 1783286400
SlotID = 3
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot4@node1.example.org"
MyCurrentTime = 1783286400
SlotID = 4
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot5@node1.example.org"
MyCurrentTime = 1783286400
SlotID = 5
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot6@node1.example.org"
MyCurrentTime = 1783286400
SlotID = 6
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot7@node1.example.org"
MyCurrentTime = 1783286400
SlotID = 7
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot8@node1.example.org"
MyCurrentTime = 1783286400
SlotID = 8
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot1@node2.example.org"
MyCurrentTime = 1783286400
SlotID = 1
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot2@node2.example.org"
MyCurrentTime = 1783286400
SlotID = 2
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot3@node2.example.org"
MyCurrentTime = 1783286400
SlotID = 3
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot4@node2.example.org"
MyCurrentTime = 1783286400
SlotID = 4
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot5@node2.example.org"
MyCurrentTime = 1783286400
SlotID = 5
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot6@node2.example.org"
MyCurrentTime = 1783286400
SlotID = 6
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot7@node2.example.org"
MyCurrentTime = 1783286400
SlotID = 7
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot8@node2.example.org"
MyCurrentTime = 1783286400
SlotID = 8
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot1@node3.example.org"
MyCurrentTime = 1783286400
SlotID = 1
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot2@node3.example.org"
MyCurrentTime = 1783286400
SlotID = 2
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot3@node3.example.org"
MyCurrentTime = 1783286400
SlotID = 3
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot4@node3.example.org"
MyCurrentTime = 1783286400
SlotID = 4
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot5@node3.example.org"
MyCurrentTime = 1783286400
SlotID = 5
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot6@node3.example.org"
MyCurrentTime = 1783286400
SlotID = 6
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot7@node3.example.org"
MyCurrentTime = 1783286400
SlotID = 7
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"

MyType = "Machine"
Name = "slot8@node3.example.org"
MyCurrentTime = 1783286400
SlotID = 8
Cpus = 1
Memory = 8192
Start = true
Requirements = START && TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory
Rank = TARGET.Tier ?: 0
State = "Unclaimed"
Activity = "Idle"
