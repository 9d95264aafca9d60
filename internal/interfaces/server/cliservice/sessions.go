package cliservice

import (
	"github.com/google/uuid"

	"tarn/internal/ground/fault"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/interfaces/server/warehouse"
)

// Versions of the protocol. The eighth of Spark's has bound parameters.
const (
	sparkV1, sparkV8 = 0xA501, 0xA508
	hiveV10          = 9
)

type identifier struct {
	GUID   []byte `thrift:"1"`
	Secret []byte `thrift:"2"`
}

// identify needs no secret, as only its own principal can use a session or an operation.
func identify(id uuid.UUID) identifier { return identifier{GUID: id[:], Secret: make([]byte, len(id))} }

func (i identifier) id() uuid.UUID {
	id, _ := uuid.FromBytes(i.GUID) // What is no id is that of nothing.
	return id
}

type sessionHandle struct {
	ID identifier `thrift:"1"`
}

// inSession starts each request that is made in a session.
type inSession struct {
	Session sessionHandle `thrift:"1"`
}

type namespace struct {
	Catalog string `thrift:"1"`
	Schema  string `thrift:"2"`
}

type openSessionRequest struct {
	Version     int32             `thrift:"1"`
	Settings    map[string]string `thrift:"4"`
	LongVersion int64             `thrift:"0x502"`
	Namespace   namespace         `thrift:"0x504"`
}

type openSessionReply struct {
	outcome
	Version          int32          `thrift:"2"`
	Session          *sessionHandle `thrift:"3"`
	Namespace        *namespace     `thrift:"0x504"`
	MultipleCatalogs bool           `thrift:"0x505"`
}

func (s *Service) openSession(c rest.Call, r openSessionRequest) (openSessionReply, error) {
	reply := openSessionReply{Version: sparkV8, MultipleCatalogs: true}
	if offered := max(int64(r.Version), r.LongVersion); offered < sparkV1 {
		reply.Version = int32(min(max(offered, 0), hiveV10))
	}
	options := warehouse.Options{Catalog: r.Namespace.Catalog, Schema: r.Namespace.Schema, Settings: r.Settings}
	session, state, err := s.Warehouse.OpenSession(c.Context(), c.Caller, options)
	if err != nil {
		return reply, err
	}
	reply.Session = &sessionHandle{identify(session.ID)}
	reply.Namespace = &namespace{state.Namespace.Catalog, state.Namespace.Schema}
	return reply, nil
}

func (s *Service) session(c rest.Call, r inSession) (*warehouse.Session, error) {
	return s.Warehouse.Session(c.Context(), c.Caller, r.Session.ID.id())
}

func (s *Service) closeSession(c rest.Call, r inSession) (outcome, error) {
	session, err := s.session(c, r)
	if err == nil {
		s.Warehouse.CloseSession(session)
	}
	return outcome{}, err
}

type infoRequest struct {
	inSession
	Kind int32 `thrift:"2"`
}

type infoReply struct {
	outcome
	Value struct {
		Text string `thrift:"1"`
	} `thrift:"2"`
}

// sparkVersion is the release whose SQL Tarn follows.
const sparkVersion = "4.1.0"

// getInfo names the dialect as the product, as tools choose their SQL by that.
func (s *Service) getInfo(c rest.Call, r infoRequest) (reply infoReply, err error) {
	const serverName, patternEscape, product, productVersion, nameQuote, userName = 13, 14, 17, 18, 29, 47
	if _, err := s.session(c, r.inSession); err != nil {
		return reply, err
	}
	text, known := map[int32]string{
		serverName: "Tarn", patternEscape: `\`, product: "Spark SQL", productVersion: sparkVersion, nameQuote: "`", userName: c.Caller.User(),
	}[r.Kind]
	if !known {
		return reply, fault.ErrUnsupported.New("GetInfo has no answer of the type %d; ask for the server's name, its product or its version", r.Kind)
	}
	reply.Value.Text = text
	return reply, nil
}
