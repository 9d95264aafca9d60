package syntax

import (
	"tarn/internal/ground/fault"
)

// lacks fails on a feature of Databricks, and says what to do instead.
func (p *parser) lacks(pos Pos, feature, advice string) {
	p.fail(fault.ErrUnsupported, pos, "%s is not supported; %s", feature, advice)
}

// refuse fails if one of the phrases, which are valid in Databricks, comes next. The advice
// must keep what the phrase was for: the same statement without it may do much more.
func (p *parser) refuse(advice string, phrases ...string) {
	if pos, phrase := p.pos(), p.acceptAny(phrases...); phrase != "" {
		p.lacks(pos, phrase, advice)
	}
}

// Advice that several rules give.
const (
	insteadOfCollate  = "to ignore letter case, compare and sort by lower()"
	insteadOfPipeline = "use a view, or a table that your own job refreshes"
)

// refuseStatement fails on the statements of Databricks that Tarn lacks.
func (p *parser) refuseStatement() {
	for _, s := range []struct{ start, advice string }{
		{"SET TAG ON", "use ALTER ... SET TAGS ('key' = 'value')"},
		{"UNSET TAG ON", "use ALTER ... UNSET TAGS ('key')"},
	} {
		if p.at(s.start) {
			p.lacks(p.pos(), s.start, s.advice)
		}
	}
}
