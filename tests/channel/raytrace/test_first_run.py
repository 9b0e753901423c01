from beamsmith.channel.raytrace import first_run
from beamsmith.channel.raytrace.diffraction import bent_routes, find_bends
from beamsmith.channel.raytrace.site import district_channels


def test_the_spare_core_compiles_for_the_types_that_a_real_trace_uses():
    district_channels(5)
    before = [list(function.compiled.signatures) for function in (find_bends, bent_routes)]
    first_run._bend_around_a_box()
    assert all(before)
    assert [function.compiled.signatures for function in (find_bends, bent_routes)] == before
