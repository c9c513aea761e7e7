"""Waveforms, from COMTRADE and from instruments' CSV."""
