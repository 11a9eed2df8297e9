pdec_component(abi USES pdec_support)
