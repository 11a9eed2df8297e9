pdec_component(ir USES pdec_abi pdec_geometry)
