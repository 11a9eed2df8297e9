pkg_check_modules(UDUNITS REQUIRED IMPORTED_TARGET GLOBAL udunits)
pdec_component(sema USES pdec_ir pdec_io pdec_parser pdec_stdlib PkgConfig::UDUNITS)
