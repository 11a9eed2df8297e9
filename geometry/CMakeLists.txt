pdec_component(geometry USES pdec_abi)
