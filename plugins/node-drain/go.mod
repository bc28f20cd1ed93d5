module tholepin.dev/plugins/node-drain

go 1.26

require tholepin.dev/sdk v0.0.0

replace tholepin.dev/sdk => ../../sdk/go
