
AccountingGroup = "<none>"
AccumulatedUsage = 0.0
BeginUsageTime = 0
ConfigQuota = 0.0
EffectiveQuota = 0.0
GroupSortKey = 0.0
HierWeightedResourcesUsed = 4.0
IsAccountingGroup = true
LastUsageTime = 0
Name = "<none>"
Priority = 500.0
PriorityFactor = 0.0
Requested = 0.0
ResourcesUsed = 1
SubmittorId = 1
SubtreeQuota = 0.0
SurplusPolicy = "byquota"
WeightedAccumulatedUsage = 0.0
WeightedResourcesUsed = 4.0

AccountingGroup = "<none>"
AccumulatedUsage = 0.0
BeginUsageTime = 0
Ceiling = -1
Floor = 0
IsAccountingGroup = false
LastUsageTime = 0
Name = "ann@example.org"
Priority = 500.0
PriorityFactor = 1000.0
ResourcesUsed = 1
SubmitterLimit = 4.0
SubmitterShare = 1.0
SubmittorId = 2
WeightedAccumulatedUsage = 0.0
WeightedResourcesUsed = 4.0

