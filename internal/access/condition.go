package access

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
)

// Work is counted in steps, not timed, so that a busy daemon decides as an idle one does. A step is about what one
// node of an expression takes.
const (
	// maxNodes keeps an expression cheap, since a list runs it for each resource.
	maxNodes = 500
	// maxRunSteps is for one expression on one resource. Past it the expression fails, and so grants nothing.
	maxRunSteps = 1_000_000
	// maxRequestSteps is for all the policies and expressions of one transaction. Past it the transaction fails:
	// going on with fewer rights would give a list that looks complete and is not.
	maxRequestSteps = 100_000_000
	// maxGrowth is the items and bytes that a run may add to ranges, lists and texts.
	maxGrowth = 4096
	// maxPatternSize counts the parts of a regular expression, with its repeats written out.
	maxPatternSize = 10_000
	// stepsToCompile is for a byte of a policy, or a part of a pattern.
	stepsToCompile = 20
	bytesPerStep   = 64
)

// ErrBudget is the cause when a request has used up the work that its user's policies may take.
var ErrBudget = errors.New("your policies take too much work to judge this request; " +
	"ask for fewer resources at once, or have their `when` expressions made simpler")

var errTooCostly = errors.New("takes too much work; use fewer nested lists in let, or a shorter pattern after matches")

// matchFunction is a field of subject that no expression can name.
const matchFunction = "bounded matches"

// condition is a compiled `when` expression.
type condition struct {
	program *vm.Program
	// steps bounds the work of a run, apart from its patterns.
	steps int
}

// compileCondition fails with errTooCostly for an expression that is valid but over the budget.
func compileCondition(text string) (*condition, error) {
	options := []expr.Option{
		expr.Env(subject{}), expr.AsBool(), expr.DisableAllBuiltins(), expr.MaxNodes(maxNodes), expr.Patch(boundMatches{}),
	}
	program, err := expr.Compile(text, options...)
	if err != nil {
		return nil, err
	}
	// The program's own tree has been optimized, and lacks some of what was written.
	tree, err := parser.Parse(text)
	if err != nil {
		return nil, err
	}
	cost := estimate{root: tree.Node, copies: 1}
	ast.Walk(&tree.Node, &cost)
	if cost.err != nil {
		return nil, cost.err
	}
	// Each + may copy the longest text, of which expr counts only the growth.
	copying := cost.sums * len(text) / bytesPerStep
	steps := (cost.nodes+cost.growth)*cost.copies + copying
	if steps > maxRunSteps {
		return nil, errTooCostly
	}
	return &condition{program: program, steps: steps}, nil
}

// boundMatches turns the operator matches into a call of meter.match, since expr counts none of its work.
type boundMatches struct{}

func (boundMatches) Visit(node *ast.Node) {
	if binary, ok := (*node).(*ast.BinaryNode); ok && binary.Operator == "matches" {
		callee := &ast.IdentifierNode{Value: matchFunction}
		ast.Patch(node, &ast.CallNode{Callee: callee, Arguments: []ast.Node{binary.Left, binary.Right}})
	}
}

// estimate finds an upper bound for the work of an expression, which has no loops.
type estimate struct {
	root                ast.Node
	nodes, growth, sums int
	// copies is how often variables can repeat a list or a map within another, all of which a comparison visits.
	copies int
	err    error
}

func (e *estimate) Visit(node *ast.Node) {
	e.nodes++
	switch n := (*node).(type) {
	case *ast.BuiltinNode:
		e.err = fmt.Errorf("unknown name %s", n.Name)
	case *ast.VariableDeclaratorNode:
		if ast.Find(n.Value, e.mayBeCollection) != nil {
			uses := &useCounter{name: n.Name}
			ast.Walk(&n.Expr, uses)
			e.copies = min(e.copies*max(uses.count, 1), maxRunSteps)
		}
	case *ast.BinaryNode:
		pattern, literal := n.Right.(*ast.StringNode)
		switch {
		case n.Operator == "+":
			e.sums++
		case n.Operator == "..":
			e.growth = maxGrowth
		case n.Operator == "matches" && literal:
			if _, err := patternSize(pattern.Value); err != nil {
				e.err = err
			}
		}
	}
}

// mayBeCollection counts each variable too, since a list can be handed on from one to the next.
func (e *estimate) mayBeCollection(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return ast.Find(e.root, func(other ast.Node) bool {
			declared, ok := other.(*ast.VariableDeclaratorNode)
			return ok && declared.Name == n.Value
		}) != nil
	case *ast.ArrayNode, *ast.MapNode:
		return true
	case *ast.BinaryNode:
		return n.Operator == ".."
	}
	return false
}

type useCounter struct {
	name  string
	count int
}

func (u *useCounter) Visit(node *ast.Node) {
	if identifier, ok := (*node).(*ast.IdentifierNode); ok && identifier.Value == u.name {
		u.count++
	}
}

// patternSize tells what compiling a pattern would make, without doing that.
func patternSize(pattern string) (int, error) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0, err
	}
	size := expandedSize(parsed)
	if size > maxPatternSize {
		return 0, errTooCostly
	}
	return size, nil
}

func expandedSize(part *syntax.Regexp) int {
	size := 1
	if part.Op == syntax.OpLiteral {
		size = len(part.Rune)
	}
	for _, inner := range part.Sub {
		size += expandedSize(inner)
	}
	if part.Op == syntax.OpRepeat {
		size *= max(part.Min, part.Max, 1)
	}
	return size
}

// meter counts the steps of one user's Rights.
type meter struct {
	total int
	// run is the part of total that the current run has taken.
	run      int
	patterns map[string]sizedPattern
}

type sizedPattern struct {
	*regexp.Regexp
	size int
}

func (m *meter) charge(steps int) {
	m.total += steps
	m.run += steps
}

// holds takes a failure of the expression for a no.
func (m *meter) holds(c *condition, s subject) bool {
	m.run = 0
	m.charge(c.steps)
	s.Match = m.match
	machine := vm.VM{MemoryBudget: maxGrowth}
	result, err := machine.Run(c.program, s)
	return err == nil && result == true
}

func (m *meter) match(text, pattern string) (bool, error) {
	compiled, err := m.compile(pattern)
	if err != nil {
		return false, err
	}
	steps := compiled.size * (len(text) + 1)
	if m.run+steps > maxRunSteps {
		return false, errTooCostly
	}
	m.charge(steps)
	return compiled.MatchString(text), nil
}

func (m *meter) compile(pattern string) (sizedPattern, error) {
	if known, ok := m.patterns[pattern]; ok {
		return known, nil
	}
	m.charge(len(pattern) * stepsToCompile)
	size, err := patternSize(pattern)
	if err != nil {
		return sizedPattern{}, err
	}
	m.charge(size * stepsToCompile)
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return sizedPattern{}, err
	}
	// A pattern can come from a label, so there may be one for each resource.
	const patternsKept = 256
	if m.patterns == nil || len(m.patterns) == patternsKept {
		m.patterns = map[string]sizedPattern{}
	}
	m.patterns[pattern] = sizedPattern{compiled, size}
	return m.patterns[pattern], nil
}
