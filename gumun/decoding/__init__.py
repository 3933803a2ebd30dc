"""Conversion of scores to trees and tag sequences."""
