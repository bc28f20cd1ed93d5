package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// source is one upstream package, and the part of it that has been translated.
type source struct {
	name, version, group string
	declared             map[string]declaration
	// constants are the string constants of each named type, as lines of Go.
	constants  map[string][]string
	translated map[string]string
	imports    map[string]bool
}

type declaration struct {
	expression ast.Expr
	// imports gives the path of each package that the declaring file names.
	imports map[string]string
	// stored marks a kind that has a resource of its own.
	stored bool
}

func parse(importPath, folder string) (*source, error) {
	parsed := &source{
		name:       path.Base(path.Dir(importPath)) + path.Base(importPath),
		version:    path.Base(importPath),
		declared:   map[string]declaration{},
		constants:  map[string][]string{},
		translated: map[string]string{},
		imports:    map[string]bool{},
	}
	names, err := filepath.Glob(filepath.Join(folder, "types*.go"))
	if err != nil {
		return nil, err
	}
	for _, name := range append(names, filepath.Join(folder, "register.go")) {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		parsed.add(file)
	}
	return parsed, nil
}

func (s *source) add(file *ast.File) {
	imports := map[string]string{}
	for _, imported := range file.Imports {
		importPath, _ := strconv.Unquote(imported.Path.Value)
		if imported.Name != nil {
			imports[imported.Name.Name] = importPath
		} else {
			imports[path.Base(importPath)] = importPath
		}
	}
	previousEnd := token.NoPos
	for _, top := range file.Decls {
		if block, ok := top.(*ast.GenDecl); ok {
			for _, spec := range block.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					s.declared[spec.Name.Name] = declaration{spec.Type, imports, hasClient(file, previousEnd, top.Pos())}
				case *ast.ValueSpec:
					s.addConstant(spec)
				}
			}
		}
		previousEnd = top.End()
	}
}

// hasClient looks between two declarations for the marker that upstream puts before a resource.
func hasClient(file *ast.File, from, to token.Pos) bool {
	return slices.ContainsFunc(file.Comments, func(comment *ast.CommentGroup) bool {
		text := comment.Text()
		return from < comment.Pos() && comment.End() <= to &&
			strings.Contains(text, "+genclient\n") && !strings.Contains(text, "+genclient:noVerbs")
	})
}

func (s *source) addConstant(spec *ast.ValueSpec) {
	if len(spec.Values) != 1 || !spec.Names[0].IsExported() {
		return
	}
	valueType, value := spec.Type, spec.Values[0]
	if conversion, ok := value.(*ast.CallExpr); ok && len(conversion.Args) == 1 {
		valueType, value = conversion.Fun, conversion.Args[0]
	}
	literal, ok := value.(*ast.BasicLit)
	if !ok || literal.Kind != token.STRING {
		return
	}
	if name := spec.Names[0].Name; name == "GroupName" {
		s.group, _ = strconv.Unquote(literal.Value)
	} else if valueType != nil {
		owner := types.ExprString(valueType)
		s.constants[owner] = append(s.constants[owner], name+" "+owner+" = "+literal.Value)
	}
}

func (s *source) kinds() []string {
	var names []string
	for name, declared := range s.declared {
		if declared.stored {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
