package server

func init() {
	for _, statement := range []string{
		"OPTIMIZE vault.default.t",
		"FSCK REPAIR TABLE vault.default.t",
		"REORG TABLE vault.default.t APPLY (PURGE)",
		"ANALYZE TABLE vault.default.t COMPUTE DELTA STATISTICS",
	} {
		featureTrials = append(featureTrials, trial{guest: denied, body: statement})
	}
}
