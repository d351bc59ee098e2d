package agent

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apenella/go-ansible/v2/pkg/execute"
	"github.com/apenella/go-ansible/v2/pkg/execute/configuration"
	results "github.com/apenella/go-ansible/v2/pkg/execute/result/json"
	"github.com/apenella/go-ansible/v2/pkg/playbook"
)

// playTimeout is enforced on the host, so it also ends a run whose link was cut.
const playTimeout = 15 * time.Minute

const (
	// statusTimedOut is the exit status of timeout(1).
	statusTimedOut = 124
	// statusSignalled is the lowest exit status of a command that a signal ended.
	statusSignalled = 128
)

// play runs the playbook between two scripts, all in one command and under one lock.
func (h *Host) play(ctx context.Context, owner Owner, run Run, before, after script) error {
	executor := &sshExecutor{
		host:   h,
		owner:  owner,
		report: run.Report,
		before: before,
		after:  after,
		command: playbook.NewAnsiblePlaybookCmd(
			playbook.WithBinary(runtimeDir+"/bin/ansible-playbook"),
			playbook.WithPlaybooks(contentDir+"/playbooks/"+run.Playbook),
			playbook.WithPlaybookOptions(&playbook.AnsiblePlaybookOptions{
				Connection:    "local",
				Inventory:     "localhost,",
				ExtraVarsFile: []string{"@" + runDir + "/vars.json"},
			})),
	}
	// go-ansible sets the first by a name that Ansible 2.19 no longer reads, and lacks the second.
	executor.AddEnvVar("ANSIBLE_COLLECTIONS_PATH", contentDir)
	executor.AddEnvVar("ANSIBLE_REMOTE_TEMP", runDir+"/modules")
	// The inventory is a list of one host, and each further plugin takes time to load.
	executor.AddEnvVar("ANSIBLE_INVENTORY_ENABLED", "host_list")
	err := configuration.NewAnsibleWithConfigurationSettingsExecute(executor,
		configuration.WithAnsibleRolesPath(contentDir+"/roles"),
		configuration.WithAnsibleStdoutCallback("airlift.host.events"),
		configuration.WithAnsiblePythonInterpreter(runtimeDir+"/bin/python3"),
		configuration.WithAnsibleGathering("explicit"),
		configuration.WithAnsiblePipelining(),
		configuration.WithNoColor(),
	).Execute(ctx)
	// go-ansible flattens the executor's error to text, and callers need its type.
	if executor.err != nil {
		return executor.err
	}
	return err
}

// sshExecutor is go-ansible's executor for a remote host. The library's own
// executor panics on a remote exit status and reads stderr as events.
type sshExecutor struct {
	host          *Host
	owner         Owner
	report        func(Event)
	before, after script
	command       execute.Commander
	environment   []string
	failure       *TaskError
	err           error
}

func (e *sshExecutor) AddEnvVar(key, value string) {
	e.environment = append(e.environment, key+"="+value)
}

func (e *sshExecutor) Execute(ctx context.Context) error {
	argv, err := e.command.Command()
	if err != nil {
		return err
	}
	args := slices.Concat([]string{fmt.Sprint(playTimeout.Seconds())}, e.environment, argv)
	s := e.before.call("play", args...) + e.after
	err = retryWhileLocked(ctx, e.owner, e.report, func() error {
		ctx, cancel := context.WithTimeout(ctx, playTimeout+scriptTimeout)
		defer cancel()
		return e.host.stream(ctx, e.host.rootShell(), s.reader(), e.readEvents)
	})
	e.err = e.explain(err)
	return e.err
}

func (e *sshExecutor) readEvents(output *bufio.Reader) error {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, outputLimit)
	for lines.Scan() {
		var event results.AnsiblePlaybookJSONLEventResults
		if err := json.Unmarshal(lines.Bytes(), &event); err != nil {
			continue
		}
		outcome := event.Hosts["localhost"]
		if event.Task == nil || outcome == nil {
			continue
		}
		switch {
		case event.Event == "v2_playbook_on_task_start":
			e.report(Event{EventTask, event.Task.Name})
		case outcome.Failed:
			e.failure = &TaskError{
				Task:    event.Task.Name,
				Message: fmt.Sprint(outcome.Msg),
				Output:  strings.TrimSpace(fmt.Sprintf("%v\n%v", outcome.Stdout, outcome.Stderr)),
			}
		case outcome.Changed:
			e.report(Event{EventChanged, event.Task.Name})
		}
	}
	return lines.Err()
}

func (e *sshExecutor) explain(err error) error {
	exit, exited := errors.AsType[*exitError](err)
	switch {
	case !exited:
		return err
	case exit.status == statusTimedOut:
		return &TaskError{Message: fmt.Sprintf("it did not end within %s", playTimeout), Output: exit.stderr}
	case exit.status >= statusSignalled:
		return errors.New("the playbook was ended by a signal, as when the host shuts down")
	case e.failure != nil:
		return e.failure
	}
	message := exit.Error()
	if _, cause, found := strings.Cut(exit.stderr, "[ERROR]: "); found {
		message, _, _ = strings.Cut(cause, "\n")
	}
	return &TaskError{Message: message, Output: exit.stderr}
}
