package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// serviceProblems finds what would let a playbook run and then keep its services from starting.
func (r rawFacts) serviceProblems(user string, needs Needs) []error {
	if !needs.Services {
		return nil
	}
	var problems []error
	if version := r.last("oldsystemd"); version != "" {
		cause := needsOperator("the host has systemd %s, and Airlift's units need 243", version)
		problems = append(problems, withRemedy(cause, "upgrade the system"))
	}
	home := cmp.Or(r.last("home"), homeDir)
	return slices.Concat(problems, r.homeProblems(home), r.selinuxProblems(user, home), r.fapolicydProblems(home))
}

func (r rawFacts) homeProblems(home string) []error {
	for _, hidden := range []string{"/home/", "/root/", "/run/", "/tmp/", "/var/tmp/"} {
		if strings.HasPrefix(home, hidden) {
			cause := needsOperator("%s leads to %s, which the services' sandboxes hide", homeDir, home)
			return []error{withRemedy(cause, "use a bind mount in place of the link")}
		}
	}
	if r["closed"] == nil {
		return nil
	}
	closed := strings.Join(r["closed"], " ")
	cause := needsOperator("the services' accounts could not reach %s through %s", homeDir, closed)
	return []error{withRemedy(cause, "run 'chmod o+x "+closed+"'")}
}

func (r rawFacts) selinuxProblems(user, home string) []error {
	var problems []error
	context := r.last("context")
	isFree := strings.Contains(context, ":unconfined_t") || strings.Contains(context, ":sysadm_t")
	if context != "" && !isFree {
		cause := needsOperator("SELinux confines the root commands of user %q to %s", user, context)
		remedy := fmt.Sprintf("run 'semanage login -a -s unconfined_u %s', and restart Airlift's login with "+
			"'loginctl terminate-user %[1]s'", user)
		problems = append(problems, withRemedy(cause, remedy))
	}
	if label := r.last("label"); label != "" && !strings.Contains(label, ":bin_t") {
		cause := needsOperator("SELinux would label the programs in %s as %s, which systemd may not start", home, label)
		remedy := fmt.Sprintf(`run 'semanage fcontext -a -t bin_t "%s/layers/[^/]+/(bin|libexec)(/.*)?"'`, home)
		problems = append(problems, withRemedy(cause, remedy))
	}
	return problems
}

// fapolicydProblems looks for rules before the first denial, which in the stock rules is that of a layer's own loader.
func (r rawFacts) fapolicydProblems(home string) []error {
	lines := r["fapolicyd"]
	if lines == nil {
		return nil
	}
	rules := []string{
		"allow perm=any all : dir=" + home + "/",
		"allow perm=any dir=" + home + "/ : all",
		"allow perm=any all : dir=/etc/airlift-",
	}
	lacking := slices.Clone(rules)
	denies := false
	for _, line := range lines {
		line = strings.Join(strings.Fields(line), " ")
		if strings.ReplaceAll(line, " ", "") == "permissive=1" {
			return nil
		}
		denies = denies || strings.HasPrefix(line, "deny")
		if !denies {
			lacking = slices.DeleteFunc(lacking, func(rule string) bool { return rule == line })
		}
	}
	if !denies || len(lacking) == 0 {
		return nil
	}
	cause := needsOperator("fapolicyd would block the programs in %s", homeDir)
	remedy := fmt.Sprintf("put the lines '%s' in /etc/fapolicyd/rules.d/15-airlift.rules, and restart fapolicyd",
		strings.Join(rules, "', '"))
	return []error{withRemedy(cause, remedy)}
}
