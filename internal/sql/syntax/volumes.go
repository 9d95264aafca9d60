package syntax

// VolumeObject is a named directory of files.
const VolumeObject Object = "VOLUME"

// ShowVolumes is SHOW VOLUMES.
const ShowVolumes Listing = "VOLUMES"

type (
	// CreateVolume is CREATE VOLUME, or with a Location, CREATE EXTERNAL VOLUME.
	CreateVolume struct {
		Pos
		Name              Name
		IfNotExists       bool
		Location, Comment string
	}
	// UndropVolume is UNDROP VOLUME.
	UndropVolume struct {
		Pos
		Name Name
	}
	// List is LIST.
	List struct {
		Pos
		Path  string
		Limit *int64
	}
	// Transfer is a PUT, GET or REMOVE of a file in a volume, which a driver carries out.
	Transfer struct {
		Pos
		Operation, Path, LocalFile string
		Overwrite                  bool
	}
)

// volumeStatement reads a statement that only volumes and files have, if one comes next.
func (p *parser) volumeStatement(pos Pos) Statement {
	switch start := p.acceptAny("CREATE VOLUME", "CREATE EXTERNAL VOLUME", "UNDROP VOLUME", "LIST", "PUT", "GET", "REMOVE"); start {
	case "":
		return nil
	case "UNDROP VOLUME":
		return &UndropVolume{Pos: pos, Name: p.name()}
	case "LIST":
		return &List{Pos: pos, Path: p.location(), Limit: p.limit()}
	case "PUT":
		s := &Transfer{Pos: pos, Operation: start, LocalFile: p.text()}
		p.expect("INTO")
		s.Path, s.Overwrite = p.text(), p.accept("OVERWRITE")
		return s
	case "GET":
		s := &Transfer{Pos: pos, Operation: start, Path: p.text()}
		p.expect("TO")
		s.LocalFile = p.text()
		return s
	case "REMOVE":
		return &Transfer{Pos: pos, Operation: start, Path: p.text()}
	default:
		return p.createVolume(pos, start == "CREATE EXTERNAL VOLUME")
	}
}

func (p *parser) createVolume(pos Pos, external bool) Statement {
	s := &CreateVolume{Pos: pos, IfNotExists: p.accept("IF NOT EXISTS"), Name: p.name()}
	p.clauses(clause{"LOCATION", func() { s.Location = p.location() }}, clause{"COMMENT", func() { s.Comment = p.text() }})
	if external != (s.Location != "") {
		p.fail(ErrSyntax, pos, "an external volume has a LOCATION, and a managed one has none; give both EXTERNAL and LOCATION, or neither")
	}
	return s
}
