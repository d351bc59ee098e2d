package condition

import (
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTextIsMessageThenRemedy(t *testing.T) {
	err := OnHost("vm-1", "vm-1 (10.0.0.1)", New(Unhealthy, "port %d is closed", 80).WithRemedy("open %s", "it"))
	assert.EqualError(t, err, "vm-1 (10.0.0.1): port 80 is closed; open it")
	assert.Equal(t,
		[]Condition{{Severity: Fault, Reason: Unhealthy, Host: "vm-1", Message: "port 80 is closed", Remedy: "open it"}},
		Of(Fault, err))
}

func TestEachPartOfAJoinedErrorIsACondition(t *testing.T) {
	unfit := Wrap(PreflightFailed, errors.Join(
		errors.New("tar is missing"),
		New(OtherOwner, "it is taken").WithRemedy("release it"),
	))
	replaceable := New(Failed, "%w", OnHost("vm-2", "vm-2", unfit)).WithRemedy("or replace it")
	all := errors.Join(fmt.Errorf("checking: %w (twice)", replaceable), io.EOF, io.EOF)

	assert.Equal(t, []Condition{
		{Severity: Fault, Reason: PreflightFailed, Host: "vm-2",
			Message: "checking: tar is missing (twice)", Remedy: "or replace it"},
		{Severity: Fault, Reason: OtherOwner, Host: "vm-2",
			Message: "checking: it is taken (twice)", Remedy: "release it; or replace it"},
		{Severity: Fault, Reason: Failed, Message: "EOF"},
	}, Of(Fault, all, nil))
}

func TestSentenceWithTwoCausesIsOneCondition(t *testing.T) {
	found := Of(Warning, fmt.Errorf("%w while %w", io.EOF, io.ErrClosedPipe))
	assert.Equal(t,
		[]Condition{{Severity: Warning, Reason: Failed, Message: "EOF while io: read/write on closed pipe"}}, found)
}

func TestMatching(t *testing.T) {
	passing := New(Unreachable, "no answer: %w", io.EOF)
	lasting := OnHost("vm-1", "vm-1", passing.NeedsOperator())
	assert.NotErrorIs(t, passing, ErrNeedsOperator)
	assert.ErrorIs(t, lasting, ErrNeedsOperator)
	assert.ErrorIs(t, lasting, io.EOF)
	assert.True(t, Has(errors.Join(io.EOF, lasting), Unreachable))
	assert.False(t, Has(lasting, Unhealthy))
	assert.NoError(t, OnHost("vm-1", "vm-1", Wrap(Failed, nil)))
}

func TestSinceLastsWhileTheReasonDoes(t *testing.T) {
	first := time.Unix(1000, 0)
	second := first.Add(time.Minute)
	down := func(host, message string) error { return OnHost(host, host, New(Unreachable, "%s", message)) }

	stored := Replace(nil, Warning, Of(Warning, New(HostWarning, "sudo logs input")), first)
	stored = Replace(stored, Fault, Of(Fault, down("vm-1", "refused")), first)
	stored = Replace(stored, Fault, Of(Fault, down("vm-1", "timed out"), down("vm-2", "refused")), second)
	assert.Equal(t, []Condition{
		{Severity: Fault, Reason: Unreachable, Host: "vm-1", Message: "timed out", Since: first},
		{Severity: Fault, Reason: Unreachable, Host: "vm-2", Message: "refused", Since: second},
		{Severity: Warning, Reason: HostWarning, Message: "sudo logs input", Since: first},
	}, stored)

	stored = Replace(stored, Fault, nil, second)
	stored = Replace(stored, Fault, Of(Fault, down("vm-1", "refused")), second)
	assert.Equal(t, second, stored[0].Since, "the fault had gone in between")
}
