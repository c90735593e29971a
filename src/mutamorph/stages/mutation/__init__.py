"""Mutation analysis: which training faults would a test set notice?"""
